import {
  Autocomplete,
  Checkbox,
  FormControl,
  FormControlLabel,
  FormLabel,
  InputLabel,
  MenuItem,
  Radio,
  RadioGroup,
  Select,
  Slider,
  Switch,
  TextField,
  ToggleButton,
  ToggleButtonGroup,
} from "@mui/material";
import { DatePicker, DateTimeField, LocalizationProvider } from "@mui/x-date-pickers";
import { AdapterDayjs } from "@mui/x-date-pickers/AdapterDayjs";
import { Form, mount } from "./form.jsx";
import { countries, expect } from "./shared.js";

expect(
  ["text", "Name", "Ada"],
  ["text", "Notes", "One\nTwo"],
  ["select", "Plan", "Team", "team", "Gold"],
  ["search", "Country", "Germany", "Germany", "Germ"],
  ["search", "Home", "France", "France", "Mars"],
  ["multiple", "Tags", ["France", "Spain"], ["France", "Spain"], ["Germany", "Mars"]],
  ["multiple", "Visited", ["Germany", "Spain"], ["Germany", "Spain"], ["Mars"]],
  ["checkbox", "News", true],
  ["switch", "Alerts", true],
  ["radios", "Size", "Large", "l", "Huge"],
  ["radios", "Side", "Right", "Right", "Top"],
  ["slider", "Level", "42", 42, "101"],
  ["date", "Start", "2030-01-02", "2030-01-02", "tomorrow"],
  ["date", "Call", "2030-01-02T17:05"],
);

const defaults = {
  name: "",
  notes: "",
  plan: "free",
  country: null,
  home: "Spain",
  tags: [],
  visited: ["France"],
  news: false,
  alerts: false,
  size: "s",
  side: "Left",
  level: 10,
  start: null,
  call: "",
};
const search = (label, more) => (x) => (
  <Autocomplete
    {...more}
    options={countries}
    value={x.value}
    onChange={(_, value) => x.onChange(value)}
    renderInput={(props) => <TextField {...props} label={label} />}
  />
);
mount(
  <LocalizationProvider dateAdapter={AdapterDayjs}>
    <Form defaults={defaults}>
      {(field) => [
        field("name", (x) => <TextField label="Name" {...x} />),
        field("notes", (x) => <TextField label="Notes" multiline {...x} />),
        field("plan", (x) => (
          <FormControl>
            <InputLabel id="pl">Plan</InputLabel>
            <Select labelId="pl" label="Plan" {...x}>
              <MenuItem value="free">Free</MenuItem>
              <MenuItem value="team">Team</MenuItem>
            </Select>
          </FormControl>
        )),
        field("country", search("Country")),
        field("home", search("Home")),
        field("tags", search("Tags", { multiple: true })),
        field("visited", (x) => (
          <TextField select label="Visited" slotProps={{ select: { multiple: true } }} {...x}>
            {countries.map((name) => (
              <MenuItem key={name} value={name}>
                {name}
              </MenuItem>
            ))}
          </TextField>
        )),
        field("news", (x) => (
          <FormControlLabel label="News" control={<Checkbox checked={x.value} onChange={x.onChange} />} />
        )),
        field("alerts", (x) => (
          <FormControlLabel label="Alerts" control={<Switch checked={x.value} onChange={x.onChange} />} />
        )),
        field("size", (x) => (
          <FormControl>
            <FormLabel id="sz">Size</FormLabel>
            <RadioGroup row aria-labelledby="sz" {...x}>
              <FormControlLabel value="s" label="Small" control={<Radio />} />
              <FormControlLabel value="l" label="Large" control={<Radio />} />
            </RadioGroup>
          </FormControl>
        )),
        field("side", (x) => (
          <ToggleButtonGroup exclusive aria-label="Side" value={x.value} onChange={(_, value) => x.onChange(value)}>
            <ToggleButton value="Left">Left</ToggleButton>
            <ToggleButton value="Right">Right</ToggleButton>
          </ToggleButtonGroup>
        )),
        field("level", (x) => <Slider aria-label="Level" value={x.value} onChange={(_, value) => x.onChange(value)} />),
        field("start", (x) => <DatePicker label="Start" value={x.value} onChange={x.onChange} />),
        field("call", (x) => (
          <DateTimeField
            label="Call"
            onChange={(value) => x.onChange(value?.isValid() ? value.format("YYYY-MM-DDTHH:mm") : "")}
          />
        )),
      ]}
    </Form>
  </LocalizationProvider>,
);
