"use client";

import { useState } from "react";

export default function Todos() {
  const [todos, setTodos] = useState(["Try the app", "Ask for a change", "Undo it"]);
  return (
    <section>
      {todos.map((todo, index) => (
        <label key={index}>
          <input type="checkbox" /> {todo}
        </label>
      ))}
      <form action={(form) => setTodos([...todos, form.get("todo")])}>
        <input name="todo" aria-label="To do" placeholder="What else?" required />
        <button>Add</button>
      </form>
    </section>
  );
}
