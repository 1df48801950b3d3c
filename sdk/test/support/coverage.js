// Finds out which members of a package its types declare, and which of them a test calls.
import { fileURLToPath } from "node:url";
import ts from "typescript";

/** Returns the names of a package's functions, and of its classes' public methods and getters, such as `Class#method`. */
export function declared(name) {
  const entry = fileURLToPath(import.meta.resolve(name)).replace(/\.js$/, ".d.ts");
  const program = ts.createProgram([entry], { module: ts.ModuleKind.NodeNext, types: [], noLib: true });
  const checker = program.getTypeChecker();
  const exports = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
  const names = exports.flatMap((exported) => {
    const node = (exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported)
      .valueDeclaration;
    if (!node || !ts.isClassDeclaration(node)) return node && ts.isFunctionDeclaration(node) ? [exported.name] : [];
    return node.members.flatMap((member) => {
      const flags = ts.getCombinedModifierFlags(member);
      const callable = ts.isMethodDeclaration(member) || ts.isGetAccessor(member);
      if (!callable || flags & ts.ModifierFlags.NonPublicAccessibilityModifier) return [];
      return [`${exported.name}${flags & ts.ModifierFlags.Static ? "." : "#"}${member.name.getText()}`];
    });
  });
  return [...new Set(names)];
}

/** Returns a module whose members add their names to `called`, but not when the package calls them itself. */
export function recording(module, called) {
  const record = (name, original) =>
    function (...args) {
      if (!new Error().stack.split("\n")[2].includes("node_modules")) called.add(name);
      return original.apply(this, args);
    };
  const patch = (target, prefix) => {
    for (const key of Reflect.ownKeys(target)) {
      const property = Object.getOwnPropertyDescriptor(target, key);
      const kind = property.get ? "get" : "value";
      if (key === "constructor" || typeof property[kind] !== "function") continue;
      const constant = key.description?.replace(/^workflow-.*/, (text) => text.toUpperCase().replace("-", "_"));
      const name = constant ? `[${constant}]` : key;
      Object.defineProperty(target, key, { ...property, [kind]: record(prefix + name, property[kind]) });
    }
  };
  const members = Object.entries(module).map(([name, value]) => {
    if (typeof value !== "function") return [name, value];
    if (!value.toString().startsWith("class")) return [name, record(name, value)];
    patch(value, `${name}.`);
    patch(value.prototype, `${name}#`);
    return [name, value];
  });
  return Object.fromEntries(members);
}
