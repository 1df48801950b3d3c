import { Store } from "./store";

export type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (system.matches ? "dark" : "light");
const current = (): Theme => (localStorage.getItem("berth theme") as Theme | null) ?? systemTheme();

export const theme = new Store(current());

function apply(): void {
  document.documentElement.dataset.theme = current();
  theme.set(current());
}
system.addEventListener("change", apply);
apply();

/** To choose the system's own theme is to follow the system again. */
export function toggleTheme(): void {
  const next = theme.value === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem("berth theme");
  else localStorage.setItem("berth theme", next);
  apply();
}
