"use client";

import dynamic from "next/dynamic";

// The form starts from a draft that only the browser has.
const Workspace = dynamic(() => import("@/components/workspace").then((module) => module.Workspace), { ssr: false });

export default function Page() {
  return <Workspace />;
}
