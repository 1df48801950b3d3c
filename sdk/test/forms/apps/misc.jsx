import { OTPInput } from "input-otp";
import DatePicker from "react-datepicker";
import "react-datepicker/dist/react-datepicker.css";
import { IMaskInput } from "react-imask";
import { NumericFormat, PatternFormat } from "react-number-format";
import Select from "react-select";
import AsyncSelect from "react-select/async";
import CreatableSelect from "react-select/creatable";
import { Form, Labelled, mount } from "./form.jsx";
import { expect, options, searchCities } from "./shared.js";

expect(
  ["search", "Country", "Germany", "ge", "Mars"],
  ["search", "Home", "France", "fr", "Fran"],
  ["network", "Office", "Lisbon", "LISBON"],
  ["tags", "Topics", ["Spain", "sailing"], ["sp", "sailing"]],
  ["mask", "Phone", "5551234567", "(555) 123-4567", "+1 555 123 4567"],
  ["mask", "Mobile", "555-987-6543", "5559876543", "none"],
  ["number", "Amount", "1234.5", 1234.5, "lots"],
  ["number", "Price", "1234.5", 1234.5],
  ["number", "Weight", "1.234", 1.234],
  ["date", "Start", "2030-01-02"],
  ["date", "End", "2030-01-02"],
  ["date", "Born", "1975-11-03", "1975-11-03", "1974-05-06"],
  ["text", "City", "Lima"],
  ["code", "Code", "123456", "123456", "1234567"],
);

const defaults = {
  country: null,
  home: options[2],
  office: null,
  topics: [options[0]],
  phone: "",
  mobile: "",
  amount: null,
  price: null,
  weight: 2000,
  start: null,
  end: null,
  born: new Date(1990, 4, 6),
  city: "",
  code: "",
};
const number = (props) => (x) => (
  <NumericFormat
    id={x.name}
    {...props}
    value={x.value}
    onValueChange={({ floatValue }) => x.onChange(floatValue ?? null)}
  />
);
const date = (props) => (x) => <DatePicker id={x.name} {...props} selected={x.value} onChange={x.onChange} />;
const comma = { thousandSeparator: ".", decimalSeparator: "," };
const fields = {
  Country: (x) => <Select inputId="country" options={options} {...x} />,
  Home: (x) => <Select inputId="home" options={options} {...x} />,
  Office: (x) => <AsyncSelect inputId="office" isClearable loadOptions={searchCities} {...x} />,
  Topics: (x) => <CreatableSelect inputId="topics" isMulti options={options} {...x} />,
  Phone: (x) => <IMaskInput id="phone" mask="(000) 000-0000" value={x.value} onAccept={(value) => x.onChange(value)} />,
  Mobile: (x) => (
    <PatternFormat
      id="mobile"
      format="(###) ###-####"
      value={x.value}
      onValueChange={({ value }) => x.onChange(value)}
    />
  ),
  Amount: number({ thousandSeparator: true, prefix: "$" }),
  Price: number({ ...comma, suffix: " €" }),
  Weight: number({ ...comma, allowedDecimalSeparators: [","] }),
  Start: date(),
  End: date({ dateFormat: "dd/MM/yyyy" }),
  Born: date({ dateFormat: "dd.MM.yyyy", minDate: new Date(1975, 0, 1) }),
  City: (x) => <input id="city" defaultValue={x.value} onBlur={(event) => x.onChange(event.target.value)} />,
  Code: (x) => (
    <OTPInput
      id="code"
      maxLength={6}
      value={x.value}
      onChange={x.onChange}
      render={({ slots }) => slots.map((slot, i) => <span key={i}>{slot.char ?? "_"}</span>)}
    />
  ),
};
mount(
  <Form defaults={defaults}>
    {(field) =>
      Object.entries(fields).map(([label, render]) => (
        <Labelled key={label} label={label}>
          {field(label.toLowerCase(), render)}
        </Labelled>
      ))
    }
  </Form>,
);
