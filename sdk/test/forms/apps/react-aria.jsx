import * as A from "react-aria-components";
import { Form, mount } from "./form.jsx";
import { expect, many, options } from "./shared.js";

expect(
  ["text", "Name", "Ada"],
  ["select", "Plan", "Germany", "ge", "Mars"],
  ["search", "Country", "Spain", "sp", "Mars"],
  ["multiple", "Visited", ["Germany", "Spain"], ["ge", "sp"], ["Mars"]],
  ["virtual", "Item", "Item 400", 400],
  ["checkbox", "Terms", true],
  ["switch", "Alerts", true],
  ["radios", "Size", "Large", "l"],
  ["slider", "Level", "42", 42],
  ["number", "Price", "1234.5", 1234.5, "5000"],
  ["date", "Start", "2030-01-02"],
  ["date", "Time", "17:05", "17:05:00"],
);

const items = (list) =>
  list.map(({ value, label }) => (
    <A.ListBoxItem key={value} id={value}>
      {label}
    </A.ListBoxItem>
  ));
const list = (
  <A.Popover>
    <A.ListBox>{items(options)}</A.ListBox>
  </A.Popover>
);
const segments = <A.DateInput>{(segment) => <A.DateSegment segment={segment} />}</A.DateInput>;
const bind = ({ value, onChange }) => ({ value, onChange });
const defaults = {
  name: "",
  plan: "fr",
  country: "fr",
  visited: ["fr"],
  item: 0,
  terms: false,
  alerts: false,
  size: "s",
  level: 10,
  price: 7,
  start: null,
  time: null,
};
mount(
  <Form defaults={defaults}>
    {(field) => [
      field("name", (x) => (
        <A.TextField {...bind(x)}>
          <A.Label>Name</A.Label>
          <A.Input />
        </A.TextField>
      )),
      field("plan", (x) => (
        <A.Select {...bind(x)}>
          <A.Label>Plan</A.Label>
          <A.Button>
            <A.SelectValue />
          </A.Button>
          {list}
        </A.Select>
      )),
      field("country", (x) => (
        <A.ComboBox {...bind(x)}>
          <A.Label>Country</A.Label>
          <div>
            <A.Input />
            <A.Button>▼</A.Button>
          </div>
          {list}
        </A.ComboBox>
      )),
      field("visited", (x) => (
        <A.ListBox
          aria-label="Visited"
          selectionMode="multiple"
          selectedKeys={x.value}
          onSelectionChange={(keys) => x.onChange([...keys])}
        >
          {items(options)}
        </A.ListBox>
      )),
      field("item", (x) => (
        <A.Select {...bind(x)}>
          <A.Label>Item</A.Label>
          <A.Button>
            <A.SelectValue />
          </A.Button>
          <A.Popover>
            <A.Virtualizer layout={A.ListLayout} layoutOptions={{ rowHeight: 20 }}>
              <A.ListBox style={{ height: 200, width: 200, overflow: "auto" }}>{items(many.slice(0, 500))}</A.ListBox>
            </A.Virtualizer>
          </A.Popover>
        </A.Select>
      )),
      field("terms", (x) => (
        <A.Checkbox isSelected={x.value} onChange={x.onChange}>
          Terms
        </A.Checkbox>
      )),
      field("alerts", (x) => (
        <A.Switch isSelected={x.value} onChange={x.onChange}>
          Alerts
        </A.Switch>
      )),
      field("size", (x) => (
        <A.RadioGroup {...bind(x)}>
          <A.Label>Size</A.Label>
          <A.Radio value="s">Small</A.Radio>
          <A.Radio value="l">Large</A.Radio>
        </A.RadioGroup>
      )),
      field("level", (x) => (
        <A.Slider {...bind(x)}>
          <A.Label>Level</A.Label>
          <A.SliderTrack style={{ height: 20 }}>
            <A.SliderThumb style={{ width: 10, height: 10 }} />
          </A.SliderTrack>
        </A.Slider>
      )),
      field("price", (x) => (
        <A.I18nProvider locale="de-DE">
          <A.NumberField {...bind(x)} maxValue={2000} formatOptions={{ style: "currency", currency: "EUR" }}>
            <A.Label>Price</A.Label>
            <A.Group>
              <A.Input />
              <A.Button slot="increment">+</A.Button>
            </A.Group>
          </A.NumberField>
        </A.I18nProvider>
      )),
      field("start", (x) => (
        <A.I18nProvider locale="en-GB">
          <A.DatePicker {...bind(x)}>
            <A.Label>Start</A.Label>
            <A.Group>
              {segments}
              <A.Button>▼</A.Button>
            </A.Group>
          </A.DatePicker>
        </A.I18nProvider>
      )),
      field("time", (x) => (
        <A.TimeField {...bind(x)}>
          <A.Label>Time</A.Label>
          {segments}
        </A.TimeField>
      )),
    ]}
  </Form>,
);
