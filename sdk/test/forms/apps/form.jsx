import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Controller, useForm } from "react-hook-form";
import { send } from "./shared.js";

export const Labelled = ({ label, children }) => (
  <div>
    <label htmlFor={label.toLowerCase()}>{label}</label>
    {children}
  </div>
);

/** `children` is given a function that renders a controlled field, and react-hook-form's own object. */
export function Form({ defaults, mode, children }) {
  const form = useForm({ defaultValues: defaults, mode });
  const field = (name, render) => (
    <Controller key={name} name={name} control={form.control} render={({ field }) => render(field)} />
  );
  return (
    <form noValidate onSubmit={form.handleSubmit(send)} style={{ display: "grid", gap: 12, width: 500 }}>
      {children(field, form)}
      <button id="submit">Submit</button>
    </form>
  );
}

export function mount(app) {
  createRoot(document.getElementById("app")).render(<StrictMode>{app}</StrictMode>);
}
