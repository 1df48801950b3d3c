package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// A row compares some work of berth's with a baseline. It has one of target, margin and speedup, or none.
type row struct {
	work, baseline   string
	target           float64 // the highest ratio that meets it
	margin           float64 // the most by which ours may exceed theirs
	speedup          float64 // how many times faster ours must be
	ours, theirs     []float64
	unit             string
	finding, verdict string // in place of samples, for a row that counts
}

const notMeasured = "NOT MEASURED"

func withinLimit(work string, megabytes, limit float64) row {
	return row{work: work, baseline: "the limit", target: 1, unit: "MB", ours: []float64{megabytes}, theirs: []float64{limit}}
}

func (r row) String() string {
	if r.finding != "" {
		return fmt.Sprintf("| %s | | %s | | | | %s |", r.work, r.finding, r.verdict)
	}
	ratio, verdict := r.compare()
	return fmt.Sprintf("| %s | %d | %s | %s | %s | %s | %s |", r.work, len(r.ours), r.figure(r.ours), r.baseline, r.figure(r.theirs), ratio, verdict)
}

func (r row) compare() (ratio, verdict string) {
	if len(r.ours) == 0 || len(r.theirs) == 0 {
		return "", notMeasured
	}
	ours, theirs := quantile(r.ours, 0.5), quantile(r.theirs, 0.5)
	ratio = strconv.FormatFloat(ours/theirs, 'f', 2, 64)
	switch {
	case r.speedup > 0:
		return fmt.Sprintf("%.1f× faster", theirs/ours), judge(theirs/ours >= r.speedup, "≥ %g× faster", r.speedup)
	case r.margin > 0:
		return fmt.Sprintf("%s (%+.1f ms)", ratio, ours-theirs), judge(ours-theirs <= r.margin, "≤ +%g ms", r.margin)
	case r.target > 0:
		return ratio, judge(ours/theirs <= r.target, "≤ %g", r.target)
	}
	return ratio, ""
}

func judge(met bool, format string, args ...any) string {
	return fmt.Sprintf(format, args...) + map[bool]string{true: ": met", false: ": MISSED"}[met]
}

func (r row) figure(samples []float64) string {
	unit := cmp.Or(r.unit, "ms")
	switch len(samples) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%.1f %s", samples[0], unit)
	}
	return fmt.Sprintf("%.1f (%.1f) %s", quantile(samples, 0.5), quantile(samples, 0.95), unit)
}

func quantile(samples []float64, q float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1)+0.5)]
}
