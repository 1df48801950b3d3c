// Describes what a package's types let a program rely on, one fact to a line.
import ts from "typescript";

const opposite = { takes: "gives", gives: "takes" };

/**
 * The facts of `entries`, which maps each module's name to its file of declarations.
 * Given the `released` facts, it calls by name only the types that they do.
 */
export function describe(entries, released) {
  const options = { strict: true, target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.NodeNext, types: [] };
  const program = ts.createProgram(Object.values(entries), options);
  const checker = program.getTypeChecker();
  const facts = new Set();
  const exported = new Map(); // Each exported type is described once, under its name.
  const described = new Set();
  const values = [];

  const foreign = (symbol) =>
    symbol?.declarations?.some((node) => {
      const file = node.getSourceFile();
      return program.isSourceFileDefaultLibrary(file) || program.isSourceFileFromExternalLibrary(file);
    });
  const hidden = (symbol) =>
    symbol.name === "prototype" ||
    symbol.name.startsWith("#") ||
    symbol.declarations?.some((node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Private);

  /** `way` says whether the package takes a value of `type` at `path`, or gives one. */
  function visit(type, path, way, within = []) {
    const name = exported.get(type);
    if (!name) return expand(type, path, way, within);
    facts.add(`${path} ${way} ${name}`);
    if (way === "gives") facts.add(`${path} is always there`);
    named(type, way);
  }

  function named(type, way) {
    const name = exported.get(type);
    if (described.has(`${name} ${way}`)) return;
    described.add(`${name} ${way}`);
    expand(type, name, way, []);
  }

  function expand(type, path, way, within) {
    if (within.includes(type)) return;
    within = [...within, type];
    const outside = foreign(type.aliasSymbol) ? type.aliasSymbol : foreign(type.symbol) ? type.symbol : undefined;
    const nullable = checker.getNonNullableType(type) !== type;
    if (way === "gives" && !nullable) facts.add(`${path} is always there`);

    if (type.isUnion() && !outside) {
      const before = facts.has(`${path} is always there`);
      for (const member of type.types) visit(member, path, way, within);
      if (nullable && !before) facts.delete(`${path} is always there`);
    } else if (outside && !/^(Omit|Partial|Pick|Readonly|Required)$/.test(outside.name)) {
      facts.add(`${path} ${way} ${outside.name}`);
      const parts = type.aliasTypeArguments ?? (type.target ? checker.getTypeArguments(type) : []);
      parts.forEach((part, i) => part.isThisType || visit(part, `${path}<${i}>`, way, within));
    } else if (type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection)) {
      expandObject(type, path + variant(type), way, within);
    } else {
      facts.add(`${path} ${way} ${checker.typeToString(type)}`);
    }
  }

  /** Tells the members of a union apart. */
  function variant(type) {
    const tag = type.getProperty("type") ?? type.getProperty("kind");
    const value = tag && checker.getTypeOfSymbol(tag);
    return value?.isStringLiteral() ? `[${value.value}]` : "";
  }

  function expandObject(type, path, way, within) {
    facts.add(`${path} ${way} an object`);
    if (type.symbol?.flags & ts.SymbolFlags.Class) way = "gives"; // A program only hands back what the class made.
    for (const property of checker.getPropertiesOfType(type).filter((symbol) => !hidden(symbol))) {
      const at = `${path}.${checker.symbolToString(property)}`;
      if (way === "takes" && !(property.flags & ts.SymbolFlags.Optional)) facts.add(`${at} is required by ${path}`);
      if (type.isClassOrInterface() && foreign(property)) facts.add(`${at} is inherited`);
      else visit(checker.getTypeOfSymbol(property), at, way, within);
    }
    for (const index of checker.getIndexInfosOfType(type)) visit(index.type, `${path}[]`, way, within);
    for (const signature of type.getCallSignatures()) expandCall(signature, `${path}()`, way, within);
    for (const signature of type.getConstructSignatures()) expandCall(signature, `${path}.new()`, way, within);
  }

  function expandCall(signature, path, way, within) {
    facts.add(`${path} ${opposite[way]} arguments`);
    signature.parameters.forEach((parameter, i) => {
      const at = `${path}.${i}`;
      if (way === "gives" && i < signature.minArgumentCount) facts.add(`${at} is required by ${path}`);
      visit(checker.getTypeOfSymbol(parameter), at, opposite[way], within);
    });
    visit(signature.getReturnType(), `${path}.result`, way, within);
  }

  for (const [module, file] of Object.entries(entries)) {
    for (const alias of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))) {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      const name = `${module}:${alias.name}`;
      if (symbol.flags & ts.SymbolFlags.Value) values.push([checker.getTypeOfSymbol(symbol), `${name}#value`]);
      if (!(symbol.flags & ts.SymbolFlags.Type)) continue;
      facts.add(`${name} is a type`);
      const type = checker.getDeclaredTypeOfSymbol(symbol);
      const fresh = released && !released.includes(`${name} is a type`);
      if (!fresh && !exported.has(type) && !type.intrinsicName) exported.set(type, name);
    }
  }
  for (const [type, name] of values) visit(type, name, "gives");
  for (const [type, name] of exported) if (!described.has(`${name} takes`)) named(type, "gives");
  return [...facts].sort();
}

/** What breaks a program that was written against the `released` facts: a loss, a new demand, or a wider result. */
export function breaks(released, current) {
  const [was, is] = [new Set(released), new Set(current)];
  const demander = (fact) => / is required by (.*)$/.exec(fact)?.[1];
  const known = (path) => was.has(`${path} takes an object`) || was.has(`${path} takes arguments`);
  const mayGo = (fact) => demander(fact) || / gives (undefined|null)$/.test(fact);
  const given = new Set(released.map((fact) => /^(.*) gives /.exec(fact)?.[1]).filter(Boolean));
  const widens = (fact) => given.has(/^(.*) gives (string|number|true|an object|Array)$/.exec(fact)?.[1]);
  return [
    ...released.filter((fact) => !is.has(fact) && !mayGo(fact)).map((fact) => `lost: ${fact}`),
    ...current.filter((fact) => !was.has(fact) && (known(demander(fact)) || widens(fact))).map((f) => `new: ${f}`),
  ];
}
