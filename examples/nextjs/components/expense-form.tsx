import { type ChangeEvent, type Ref, type SubmitEvent, useEffect, useState } from "react";
import { Icon } from "./icon";

const blank = {
  merchant: "",
  date: "",
  amount: "",
  currency: "USD",
  category: "",
  payment: "",
  purpose: "",
  billable: false,
};
type Expense = typeof blank;

const draftKey = "expense-draft";

function readDraft(): Expense {
  return { ...blank, ...(JSON.parse(sessionStorage.getItem(draftKey) ?? "{}") as Partial<Expense>) };
}

/** An ordinary controlled form. It knows nothing of the agent, which finds the fields by their labels. */
export function ExpenseForm({ ref }: { ref: Ref<HTMLFormElement> }) {
  const [expense, setExpense] = useState(readDraft);
  const [submitted, setSubmitted] = useState(false);
  useEffect(() => sessionStorage.setItem(draftKey, JSON.stringify(expense)), [expense]);

  function change(patch: Partial<Expense>) {
    setExpense((old) => ({ ...old, ...patch }));
    setSubmitted(false);
  }

  const field = (name: Exclude<keyof Expense, "billable">) => ({
    id: name,
    name,
    value: expense[name],
    onChange: (event: ChangeEvent<{ value: string }>) => change({ [name]: event.target.value }),
  });

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setSubmitted(true);
  }

  const total = new Intl.NumberFormat("en", { style: "currency", currency: expense.currency });
  return (
    <form ref={ref} className="card expense" aria-labelledby="expense" onSubmit={submit}>
      <header>
        <h1 id="expense">New expense</h1>
        <p className="muted">Fill it in yourself, or hand the assistant a receipt.</p>
      </header>
      <div className="fields">
        <div className="field wide">
          <label htmlFor="merchant">Merchant</label>
          <input {...field("merchant")} required placeholder="Who was paid" autoComplete="off" />
        </div>
        <div className="field">
          <label htmlFor="date">Date</label>
          <input {...field("date")} required type="date" />
        </div>
        <div className="field">
          <label htmlFor="category">Category</label>
          <select {...field("category")} required>
            <option value="">Choose…</option>
            {["Meals", "Travel", "Lodging", "Software", "Supplies", "Other"].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </div>
        <div className="field">
          <label htmlFor="amount">Amount</label>
          <input {...field("amount")} required type="number" min="0.01" step="0.01" placeholder="0.00" />
        </div>
        <div className="field">
          <label htmlFor="currency">Currency</label>
          <select {...field("currency")}>
            {["USD", "EUR", "GBP", "JPY"].map((code) => (
              <option key={code}>{code}</option>
            ))}
          </select>
        </div>
        <fieldset className="wide">
          <legend>Paid with</legend>
          <div className="choices">
            {["Company card", "Personal card", "Cash"].map((way) => (
              <label key={way} className="choice">
                <input
                  {...field("payment")}
                  id={undefined}
                  type="radio"
                  value={way}
                  checked={expense.payment === way}
                  required
                />
                {way}
              </label>
            ))}
          </div>
        </fieldset>
        <div className="field wide">
          <label htmlFor="purpose">Purpose</label>
          <textarea {...field("purpose")} rows={3} placeholder="What it was for" />
        </div>
        <label className="choice wide">
          <input
            id="billable"
            type="checkbox"
            checked={expense.billable}
            onChange={(event) => change({ billable: event.target.checked })}
          />
          Billable to a client
        </label>
      </div>
      {submitted && (
        <p className="done" role="status">
          <Icon name="check" />
          All in order. This is an example, so nothing was sent.
        </p>
      )}
      <footer>
        <p className="total">
          <span className="muted">Total</span>
          <strong>{total.format(Number(expense.amount))}</strong>
        </p>
        <button type="button" className="quiet" onClick={() => change(blank)}>
          Clear
        </button>
        <button className="primary">Submit</button>
      </footer>
    </form>
  );
}
