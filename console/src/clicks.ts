/**
 * The first click of a double click can put another control under the pointer, such as the next approval or a dialog's
 * button. This drops the second click unless it is on the same control as the first.
 */
export function dropStrayClicks(): void {
  let first: Element | null = null;
  const check = (event: MouseEvent): void => {
    const control = (event.target as Element).closest("button, a");
    if (event.detail === 1) first = control;
    if (event.detail < 2 || !control || control === first) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", check, { capture: true });
}
