import "@shoelace-style/shoelace/dist/components/checkbox/checkbox.js";
import "@shoelace-style/shoelace/dist/components/input/input.js";
import "@shoelace-style/shoelace/dist/components/option/option.js";
import "@shoelace-style/shoelace/dist/components/radio-group/radio-group.js";
import "@shoelace-style/shoelace/dist/components/radio/radio.js";
import "@shoelace-style/shoelace/dist/components/range/range.js";
import "@shoelace-style/shoelace/dist/components/select/select.js";
import "@shoelace-style/shoelace/dist/components/switch/switch.js";
import "@shoelace-style/shoelace/dist/components/textarea/textarea.js";
import "@shoelace-style/shoelace/dist/themes/light.css";
import { expect, options, send } from "./shared.js";

expect(
  ["text", "Name", "Ada"],
  ["text", "Notes", "One\nTwo"],
  ["select", "Plan", "Germany", "ge", "Mars"],
  ["multiple", "Visited", ["Germany", "Spain"], ["ge", "sp"]],
  ["checkbox", "Terms", true, "on"],
  ["switch", "Alerts", true, "on"],
  ["radios", "Size", "Spain", "sp", "Mars"],
  ["slider", "Level", "42"],
  ["number", "Price", "1234.5"],
  ["date", "Start", "2030-01-02"],
);

const list = (tag) => options.map(({ value, label }) => `<${tag} value="${value}">${label}</${tag}>`).join("");
document.getElementById("app").innerHTML = `
  <form style="width: 500px">
    <sl-input name="name" label="Name"></sl-input>
    <sl-textarea name="notes" label="Notes"></sl-textarea>
    <sl-select name="plan" label="Plan" value="fr">${list("sl-option")}</sl-select>
    <sl-select name="visited" label="Visited" value="fr" multiple>${list("sl-option")}</sl-select>
    <sl-checkbox name="terms">Terms</sl-checkbox>
    <sl-switch name="alerts">Alerts</sl-switch>
    <sl-radio-group name="size" label="Size" value="fr">${list("sl-radio")}</sl-radio-group>
    <sl-range name="level" label="Level" value="10"></sl-range>
    <sl-input name="price" label="Price" type="number" step="any"></sl-input>
    <sl-input name="start" label="Start" type="date"></sl-input>
    <button id="submit" type="button">Submit</button>
  </form>`;
document.getElementById("submit").onclick = () => {
  const data = new FormData(document.forms[0]);
  send({ terms: null, alerts: null, ...Object.fromEntries(data), visited: data.getAll("visited") });
};
