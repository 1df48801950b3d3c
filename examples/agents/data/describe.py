"""Describes each column of a CSV file. Usage: describe.py FILE [ENCODING]"""

import csv
import statistics
import sys
from collections import Counter


def describe(values: list[str]) -> str:
    present = [value.strip() for value in values if value.strip()]
    blank = f"{len(values) - len(present)} blank"
    try:
        numbers = [float(value) for value in present]
        return f"{len(numbers)} numbers, {blank}, from {min(numbers):g} to {max(numbers):g}, median {statistics.median(numbers):g}"
    except ValueError:
        counts = Counter(present)
        return f"{len(counts)} distinct values, {blank}, most often {counts.most_common(3)}"


def main(path: str, encoding: str = "utf-8-sig") -> None:
    with open(path, newline="", encoding=encoding) as file:
        delimiter = max(",;\t", key=file.readline().count)
        file.seek(0)
        reader = csv.DictReader(file, delimiter=delimiter, restval="")
        rows = list(reader)
        for name in reader.fieldnames or []:
            print(f"{name}: {describe([row[name] for row in rows])}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except UnicodeDecodeError as error:
        sys.exit(f"The file is not {error.encoding}. Name its encoding after it: Excel's are often cp1252 or utf-16.")
