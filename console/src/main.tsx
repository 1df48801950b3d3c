import { type VNode, render } from "preact";
import { useEffect } from "preact/hooks";
import { useAction } from "./hooks";
import { SignIn } from "./pages/SignIn";
import { replace, route } from "./route";
import { signIn, token } from "./server";
import { Shell } from "./Shell";
import { useStore } from "./store";
import { Skeleton } from "./ui";

function App(): VNode {
  const [page, code = ""] = useStore(route);
  const signedIn = useStore(token);
  const link = useAction();
  useEffect(() => {
    if (page !== "sign-in") return;
    link.run(() => signIn(code));
    replace();
  }, [page]);

  if (page === "sign-in" || link.busy) return <Skeleton />;
  return signedIn ? <Shell key={signedIn} /> : <SignIn error={link.error} />;
}

render(<App />, document.body);
