import type {
  HarnessV1NetworkPolicy,
  HarnessV1NetworkSandboxSession,
  HarnessV1RequestTransformation,
} from "@ai-sdk/harness";
import { BerthError } from "../http.js";
import type { Sandbox } from "../sandbox.js";
import type { Schemas } from "../types.js";

type Session = Required<HarnessV1NetworkSandboxSession>;
type Network = Pick<
  Session,
  "ports" | `getPort${"Endpoint" | "Url"}` | Extract<keyof Session, `${"set" | "add"}${string}`>
>;
type Rule = Schemas["NetworkRule"];

/** A session's ports and its way out. `ownRules` are the provider's, which no transformation replaces. */
export function networkOf(sandbox: () => Promise<Sandbox>, routes: Schemas["Route"][], ownRules: Rule[] = []): Network {
  async function update(patch: Schemas["SandboxPatch"]): Promise<void> {
    ({ routes } = await (await sandbox()).update(patch));
  }
  const getPortUrl: Session["getPortUrl"] = async ({ port, protocol }) => {
    ({ routes } = await (await sandbox()).get());
    const route = routes.find((route) => route.port === port);
    if (!route) throw new BerthError("invalid_request", `Port ${port} is not among the sandbox's "ports".`);
    const url = route.local_url ? `${route.local_url}/` : route.url;
    return protocol === "ws" ? url.replace(/^http/, "ws") : url;
  };
  return {
    get ports() {
      return routes.map(({ port }) => port);
    },
    getPortUrl,
    getPortEndpoint: async (options) => ({ url: await getPortUrl(options) }),
    setPorts: (ports) => update({ ports: [...ports] }),
    setNetworkPolicy: (policy) => update({ network: policyOf(policy) }),
    setRequestTransformations: (list) => update({ network_rules: [...ownRules, ...list.map(ruleOf)] }),
    addRequestTransformations: (list) => update({ add_network_rules: list.map(ruleOf) }),
  };
}

function policyOf(policy: HarnessV1NetworkPolicy): string[] {
  if (policy.mode !== "custom") return [policy.mode === "allow-all" ? "public" : "none"];
  const { allowedHosts = [], allowedCIDRs = [], deniedCIDRs = [] } = policy;
  const allowed = [...allowedHosts.map((host) => (host === "*" ? "public" : host)), ...allowedCIDRs];
  return allowed.length === 0 ? ["none"] : [...allowed, ...deniedCIDRs.map((range) => `!${range}`)];
}

type Match = HarnessV1RequestTransformation["match"];

function ruleOf({ match, transform }: HarnessV1RequestTransformation): Rule {
  const text = (matcher: Match["path"]) =>
    matcher && "startsWith" in matcher ? { starts_with: matcher.startsWith } : matcher;
  const pairs = (list: Match["headers"]) => list?.map(({ key, value }) => ({ key: text(key), value: text(value) }));
  const { host, path, method, queryString, headers } = match;
  return {
    host,
    match: { path: text(path), methods: method?.slice(), query: pairs(queryString), headers: pairs(headers) },
    headers: transform.headers,
  };
}
