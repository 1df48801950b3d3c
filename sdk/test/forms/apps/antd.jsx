import { Checkbox, DatePicker, Form, Input, InputNumber, Radio, Select, Slider, Switch } from "antd";
import { mount } from "./form.jsx";
import { expect, many, options, send } from "./shared.js";

expect(
  ["text", "Name", "Ada"],
  ["select", "Plan", "Germany", "ge", "Mars"],
  ["search", "Country", "Spain", "sp", "Mars"],
  ["multiple", "Visited", ["Germany", "Spain"], ["ge", "sp"]],
  ["tags", "Topics", ["red", "green"]],
  ["virtual", "Item", "Item 400", 400],
  ["checkbox", "Terms", true],
  ["switch", "Alerts", true],
  ["radios", "Size", "Spain", "sp"],
  ["slider", "Level", "40", 40, "42"],
  ["number", "Price", "1234.5", 1234.5, "5000"],
  ["date", "Start", "2030-01-02"],
  ["date", "End", "2024-03-04"],
  ["code", "Code", "123456"],
);

const fields = {
  Name: <Input />,
  Plan: <Select options={options} />,
  Country: <Select options={options} showSearch allowClear placeholder="Country" />,
  Visited: <Select options={options} mode="multiple" />,
  Topics: <Select mode="tags" />,
  Item: <Select options={many} />,
  Terms: <Checkbox />,
  Alerts: <Switch />,
  Size: <Radio.Group options={options} />,
  Level: <Slider step={5} />,
  Price: <InputNumber max={2000} decimalSeparator="," />,
  Start: <DatePicker />,
  End: <DatePicker format="DD/MM/YYYY" inputReadOnly />,
  Code: <Input.OTP />,
};
const defaults = {
  name: "",
  plan: "fr",
  visited: ["fr"],
  topics: [],
  item: 0,
  terms: false,
  alerts: false,
  size: "fr",
  level: 10,
  price: 7,
  code: "654321",
};
mount(
  <Form initialValues={defaults} onFinish={send} style={{ width: 500 }}>
    {Object.entries(fields).map(([label, control]) => (
      <Form.Item
        key={label}
        label={label}
        name={label.toLowerCase()}
        valuePropName={label === "Terms" ? "checked" : "value"}
      >
        {control}
      </Form.Item>
    ))}
    <button id="submit">Submit</button>
  </Form>,
);
