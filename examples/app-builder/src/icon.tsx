import type { ComponentProps } from "react";

const paths = {
  alert: "M10 3 2.5 16.5h15zM10 8.5v3.5M10 14.2v.1",
  chevron: "m8 5.5 4.5 4.5L8 14.5",
  close: "m5 5 10 10M15 5 5 15",
  download: "M10 3v10M6 9l4 4 4-4M4 16.5h12",
  external: "M8 4.5H4.5v11h11V12M11.5 4h4.5v4.5M16 4l-6.5 6.5",
  file: "M5 3h6l4 4v10H5zM11 3v4h4",
  fork: "M10 17v-6L5 6M10 11l5-5M4.5 9V5.5H8M15.5 9V5.5H12",
  plus: "M10 4v12M4 10h12",
  redo: "m12.5 4 4 4-4 4M16.5 8H8a4 4 0 0 0 0 8h2",
  reload: "M16 10a6 6 0 1 1-2-4.5L16 7M16 3.5V7h-3.5",
  send: "M10 16V4M5 9l5-5 5 5",
  spark: "m10 2.5 2 5.5 5.5 2-5.5 2-2 5.5L8 12l-5.5-2L8 8z",
  stop: "M6 6h8v8H6z",
  undo: "m7.5 4-4 4 4 4M3.5 8H12a4 4 0 0 1 0 8h-2",
  window: "M2.5 4h15v12h-15zM2.5 7.5h15",
};

type Name = keyof typeof paths;

export function Icon({ name }: { name: Name }) {
  return (
    <svg className={`icon ${name}`} viewBox="0 0 20 20" aria-hidden>
      <path d={paths[name]} />
    </svg>
  );
}

export function IconButton({ icon, label, ...props }: { icon: Name; label: string } & ComponentProps<"button">) {
  return (
    <button type="button" className="quiet" aria-label={label} title={label} {...props}>
      <Icon name={icon} />
    </button>
  );
}
