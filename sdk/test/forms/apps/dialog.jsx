import { Autocomplete, Dialog as MuiDialog, TextField } from "@mui/material";
import * as Dialog from "@radix-ui/react-dialog";
import * as Tabs from "@radix-ui/react-tabs";
import { useState } from "react";
import Select from "react-select";
import { Form, Labelled, mount } from "./form.jsx";
import { countries, options } from "./shared.js";

function Page() {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Tabs.Root defaultValue="find">
        <Tabs.List>
          <Tabs.Trigger value="find">Find</Tabs.Trigger>
          <Tabs.Trigger value="sort">Sort</Tabs.Trigger>
        </Tabs.List>
        <Tabs.Content value="find">
          <Labelled label="Search">
            <input id="search" />
          </Labelled>
        </Tabs.Content>
        <Tabs.Content value="sort">
          <Labelled label="Key">
            <input id="key" />
          </Labelled>
        </Tabs.Content>
      </Tabs.Root>
      <Dialog.Root>
        <Dialog.Trigger>Add contact</Dialog.Trigger>
        <Dialog.Portal>
          <Dialog.Overlay style={{ position: "fixed", inset: 0, background: "#0005" }} />
          <Dialog.Content
            aria-describedby={undefined}
            style={{ position: "fixed", top: 100, left: 100, background: "#fff", padding: 20 }}
          >
            <Dialog.Title>Contact</Dialog.Title>
            <Form defaults={{ name: "", country: null }}>
              {(field, { register }) => (
                <>
                  <Labelled label="Name">
                    <input id="name" {...register("name")} />
                  </Labelled>
                  <Labelled label="Country">
                    {field("country", (x) => (
                      <Select inputId="country" options={options} {...x} />
                    ))}
                  </Labelled>
                </>
              )}
            </Form>
          </Dialog.Content>
        </Dialog.Portal>
      </Dialog.Root>
      <button onClick={() => setOpen(true)}>MUI dialog</button>
      <MuiDialog open={open} onClose={() => setOpen(false)}>
        <Form defaults={{ name: "", country: null }}>
          {(field) => [
            field("name", (x) => <TextField label="Name" {...x} />),
            field("country", (x) => (
              <Autocomplete
                options={countries}
                value={x.value}
                onChange={(_, value) => x.onChange(value)}
                renderInput={(props) => <TextField {...props} label="Country" />}
              />
            )),
          ]}
        </Form>
      </MuiDialog>
    </>
  );
}

mount(<Page />);
