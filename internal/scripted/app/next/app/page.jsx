export { default } from "../src/App.jsx";
