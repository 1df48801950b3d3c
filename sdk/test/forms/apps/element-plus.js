import * as El from "element-plus";
import "element-plus/dist/index.css";
import { createApp, h, reactive, ref } from "vue";
import { expect, many, options, searchCities, send } from "./shared.js";

expect(
  ["text", "Name", "Ada"],
  ["select", "Plan", "Germany", "ge", "Mars"],
  ["search", "Country", "Spain", "sp", "Mars"],
  ["network", "Office", "Lisbon", "LISBON"],
  ["multiple", "Visited", ["Germany", "Spain"], ["ge", "sp"]],
  ["tags", "Topics", ["red", "green"]],
  ["virtual", "Item", "Item 400", 400],
  ["checkbox", "Terms", true],
  ["switch", "Alerts", true],
  ["radios", "Size", "Spain", "sp"],
  ["slider", "Level", "42", 42],
  ["number", "Price", "1234.5", 1234.5, "5000"],
  ["date", "Start", "2030-01-02"],
);

const data = reactive({
  name: "",
  plan: "fr",
  country: null,
  office: null,
  visited: ["fr"],
  topics: ["old"],
  item: 0,
  terms: false,
  alerts: false,
  size: "fr",
  level: 10,
  price: 7,
  start: null,
});
const cities = ref([]);
const remoteMethod = async (text) => (cities.value = await searchCities(text));
const fields = () => ({
  Name: [El.ElInput],
  Plan: [El.ElSelect, { options }],
  Country: [El.ElSelect, { options, filterable: true, clearable: true }],
  Office: [El.ElSelect, { options: cities.value, filterable: true, clearable: true, remote: true, remoteMethod }],
  Visited: [El.ElSelect, { options, multiple: true }],
  Topics: [El.ElInputTag],
  Item: [El.ElSelectV2, { options: many }],
  Terms: [El.ElCheckbox],
  Alerts: [El.ElSwitch],
  Size: [El.ElRadioGroup, { options }],
  Level: [El.ElSlider],
  Price: [El.ElInputNumber, { max: 2000 }],
  Start: [El.ElDatePicker, { format: "DD/MM/YYYY" }],
});

function item([label, [control, props]]) {
  const name = label.toLowerCase();
  const model = { modelValue: data[name], "onUpdate:modelValue": (value) => (data[name] = value) };
  return h(El.ElFormItem, { label }, () => h(control, { ...props, ...model }));
}

const submit = () => h("button", { id: "submit", type: "button", onClick: () => send(data) }, "Submit");
createApp(() => h(El.ElForm, { style: "width: 500px" }, () => [...Object.entries(fields()).map(item), submit()])).mount(
  "#app",
);
