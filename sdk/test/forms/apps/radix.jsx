import * as Checkbox from "@radix-ui/react-checkbox";
import * as Popover from "@radix-ui/react-popover";
import * as Radios from "@radix-ui/react-radio-group";
import * as Select from "@radix-ui/react-select";
import * as Slider from "@radix-ui/react-slider";
import * as Switch from "@radix-ui/react-switch";
import { DayPicker } from "react-day-picker";
import { Form, Labelled, mount } from "./form.jsx";
import { expect } from "./shared.js";

expect(
  ["text", "Name", "Ada"],
  ["select", "Plan", "Team", "team", "Gold"],
  ["checkbox", "Terms", true],
  ["switch", "Alerts", true],
  ["radios", "Size", "Large", "l", "Huge"],
  ["date", "Day", "2030-01-02", "2030-01-02", "soon"],
  ["calendar", "Visit", "2029-11-03", "2029-11-03", "2029-11-04"],
  ["slider", "Budget", "73500", 73500, "100001"],
);

const defaults = {
  name: "",
  plan: "free",
  terms: false,
  alerts: false,
  size: "s",
  day: null,
  visit: new Date(2030, 0, 9),
  budget: 100,
};
mount(
  <Form defaults={defaults}>
    {(field, { register }) => (
      <>
        <Labelled label="Name">
          <input id="name" {...register("name")} />
        </Labelled>
        <Labelled label="Plan">
          {field("plan", (x) => (
            <Select.Root name={x.name} value={x.value} onValueChange={x.onChange}>
              <Select.Trigger id="plan">
                <Select.Value />
              </Select.Trigger>
              <Select.Portal>
                <Select.Content position="popper" style={{ background: "#eee" }}>
                  <Select.Viewport>
                    {["Free", "Team"].map((plan) => (
                      <Select.Item key={plan} value={plan.toLowerCase()}>
                        <Select.ItemText>{plan}</Select.ItemText>
                      </Select.Item>
                    ))}
                  </Select.Viewport>
                </Select.Content>
              </Select.Portal>
            </Select.Root>
          ))}
        </Labelled>
        <Labelled label="Terms">
          {field("terms", (x) => (
            <Checkbox.Root id="terms" name={x.name} checked={x.value} onCheckedChange={x.onChange}>
              <Checkbox.Indicator>✓</Checkbox.Indicator>
            </Checkbox.Root>
          ))}
        </Labelled>
        <Labelled label="Alerts">
          {field("alerts", (x) => (
            <Switch.Root id="alerts" name={x.name} checked={x.value} onCheckedChange={x.onChange}>
              <Switch.Thumb />
            </Switch.Root>
          ))}
        </Labelled>
        {field("size", (x) => (
          <Radios.Root aria-label="Size" name={x.name} value={x.value} onValueChange={x.onChange}>
            {["Small", "Large"].map((size) => (
              <Labelled key={size} label={size}>
                <Radios.Item id={size.toLowerCase()} value={size[0].toLowerCase()}>
                  <Radios.Indicator />
                </Radios.Item>
              </Labelled>
            ))}
          </Radios.Root>
        ))}
        <Labelled label="Day">
          {field("day", (x) => (
            <Popover.Root>
              <Popover.Trigger id="day">{x.value?.toDateString() ?? "Pick a date"}</Popover.Trigger>
              <Popover.Portal>
                <Popover.Content>
                  <DayPicker mode="single" selected={x.value} onSelect={x.onChange} />
                </Popover.Content>
              </Popover.Portal>
            </Popover.Root>
          ))}
        </Labelled>
        <Labelled label="Visit">
          {field("visit", (x) => (
            <DayPicker
              mode="single"
              defaultMonth={x.value}
              disabled={{ dayOfWeek: [0] }}
              selected={x.value}
              onSelect={x.onChange}
            />
          ))}
        </Labelled>
        {field("budget", (x) => (
          <Slider.Root
            max={100000}
            step={10}
            value={[x.value]}
            onValueChange={([value]) => x.onChange(value)}
            style={{ position: "relative", display: "flex", height: 20 }}
          >
            <Slider.Track style={{ flexGrow: 1 }} />
            <Slider.Thumb aria-label="Budget" style={{ display: "block", width: 20, height: 20 }} />
          </Slider.Root>
        ))}
      </>
    )}
  </Form>,
);
