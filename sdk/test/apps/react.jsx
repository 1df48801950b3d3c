import { useState } from "react";
import { createRoot } from "react-dom/client";

function Form() {
  const [state, setState] = useState({ name: "", day: "", tags: [], plan: "", gift: false, note: "", size: "s" });
  const bind = (name, read = (target) => target.value) => ({
    name,
    value: state[name],
    onChange: ({ target }) => setState({ ...state, [name]: read(target) }),
  });
  return (
    <form>
      {state.gift && <input name="recipient" />}
      <input {...bind("name")} />
      <input type="date" {...bind("day")} />
      <select multiple {...bind("tags", (target) => [...target.selectedOptions].map((option) => option.value))}>
        <option>a</option>
        <option>b</option>
        <option>c</option>
      </select>
      {["free", "pro"].map((plan) => (
        <input key={plan} type="radio" {...bind("plan")} value={plan} checked={state.plan === plan} />
      ))}
      <input type="checkbox" {...bind("gift", (target) => target.checked)} checked={state.gift} />
      <textarea key={state.gift} disabled={!state.gift} {...bind("note")} />
      <select {...bind("size")}>
        <option value="s">Small</option>
        <option value="l">Large</option>
      </select>
      <input name="fixed" value="fixed" onChange={() => {}} />
      <output>{JSON.stringify(state)}</output>
    </form>
  );
}

createRoot(document.querySelector("#app")).render(<Form />);
