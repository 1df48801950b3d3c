import { useState } from "react";
import { Form, Labelled, mount } from "./form.jsx";

function Wizard() {
  const [step, setStep] = useState(1);
  return (
    <Form defaults={{ name: "", street: "" }} mode="onBlur">
      {(_, { register, trigger, formState: { errors } }) =>
        step === 1 ? (
          <div key="1">
            <Labelled label="Name">
              <input id="name" {...register("name", { required: true })} />
            </Labelled>
            {errors.name && <p role="alert">Name is required</p>}
            <button type="button" onClick={async () => (await trigger("name")) && setStep(2)}>
              Next
            </button>
          </div>
        ) : (
          <div key="2">
            <Labelled label="Street">
              <input id="street" {...register("street")} />
            </Labelled>
          </div>
        )
      }
    </Form>
  );
}

mount(<Wizard />);
