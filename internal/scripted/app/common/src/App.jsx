import "./style.css";

export default function App() {
  return (
    <main>
      <h1>My app</h1>
      <p>Ask for a colour, a dark theme, a heading, a to-do list, a counter or a clock.</p>
    </main>
  );
}
