"use client";

import { useState } from "react";

export default function Counter() {
  const [count, setCount] = useState(0);
  return (
    <section>
      <div className="row">
        <output>{count}</output>
        <button onClick={() => setCount(count + 1)}>Add one</button>
      </div>
    </section>
  );
}
