/** A form control, as the agent sees it. A key that does not apply is absent. */
export interface Field {
  /** `bt:` and the element's `data-browser-tool-id`, or else `css:` and its selector. */
  fieldId: string;
  /** ` >>> ` steps into a shadow root or a frame. */
  selector: string;
  /** A contenteditable element is a `textarea`, and every input that is typed into is `text`. */
  kind: "text" | "textarea" | "select" | "checkbox" | "radio";
  label: string;
  required: boolean;
  /** Whether a checkbox or radio is checked, a JSON array for a multi-select, and otherwise the value. */
  currentValue: string | boolean;
  name?: string;
  placeholder?: string;
  /** What can be chosen: the texts of a select's options, or the values of a radio's group. */
  options?: string[];
  /** A radio's own value. */
  value?: string;
  /** The name of the fieldset or ARIA group around the field. */
  group?: string;
  /** The type of a `text` field's input, unless that is `text` too. */
  inputType?: string;
  /** How a value must be written. */
  format?: string;
  min?: string;
  max?: string;
  step?: string;
  pattern?: string;
  maxLength?: number;
  multiple?: true;
  disabled?: true;
  readOnly?: true;
  /** The value is withheld: `currentValue` is empty or false, whatever the field holds. */
  sensitive?: true;
  /** A sensitive field is not empty. */
  filled?: true;
}

export type Action =
  | { action: "fill"; fieldId: string; value: string }
  | { action: "select"; fieldId: string; value: string }
  | { action: "click"; fieldId: string };

/** The outcome of a list of actions. Each skipped action has a warning, and no warning holds a field's value. */
export interface Report {
  applied: number;
  skipped: number;
  warnings: string[];
}

export type Root = Element | Document | ShadowRoot;

export interface PageOptions {
  /** Only what is below this is read or changed. By default, the document. */
  root?: Root;
  /** A selector for regions to leave alone, besides those with `data-browser-tool-exclude`. */
  exclude?: string;
  /** Asked once before any action applies. `fields` are those that the actions name, as read from the page. */
  confirm?: (actions: Action[], fields: Field[]) => boolean | Promise<boolean>;
  /** Called after each action that applied. */
  onAction?: (action: Action, element: Element) => void;
}
