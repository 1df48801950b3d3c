"use client";

import { useEffect, useState } from "react";

export default function Clock() {
  const [time, setTime] = useState("…");
  useEffect(() => {
    const timer = setInterval(() => setTime(new Date().toLocaleTimeString()), 250);
    return () => clearInterval(timer);
  }, []);
  return (
    <section>
      <output>{time}</output>
    </section>
  );
}
