import { Form, Labelled, mount } from "./form.jsx";
import { expect } from "./shared.js";

expect(
  ["text", "Name", "Ada"],
  ["select", "Plan", "Team", "Team", "Gold"],
  ["date", "Start", "2030-01-02", "2030-01-02", "2030-02-30"],
  ["checkbox", "Newsletter", true],
  ["radios", "Size", "Large", "l", "Huge"],
  ["multiple", "Langs", ["Go", "JS"], ["Go", "JS"], ["Go", "Cobol"]],
);

mount(
  <Form defaults={{ name: "", plan: "Free", start: "", newsletter: false, size: "s", langs: [] }}>
    {(_, { register }) => (
      <>
        <Labelled label="Name">
          <input id="name" {...register("name")} />
        </Labelled>
        <Labelled label="Plan">
          <select id="plan" {...register("plan")}>
            <option>Free</option>
            <option>Team</option>
          </select>
        </Labelled>
        <Labelled label="Start">
          <input id="start" type="date" {...register("start")} />
        </Labelled>
        <Labelled label="Newsletter">
          <input id="newsletter" type="checkbox" {...register("newsletter")} />
        </Labelled>
        <fieldset>
          <legend>Size</legend>
          <label>
            <input type="radio" value="s" {...register("size")} />
            Small
          </label>
          <label>
            <input type="radio" value="l" {...register("size")} />
            Large
          </label>
        </fieldset>
        <Labelled label="Langs">
          <select multiple id="langs" {...register("langs")}>
            <option>Go</option>
            <option>C</option>
            <option>JS</option>
          </select>
        </Labelled>
      </>
    )}
  </Form>,
);
