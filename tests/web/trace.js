/* Reads traces with the engine of Chrome's DevTools, and prints what it has made of each. */
import { readFileSync } from "node:fs";
import { analyzeEvents } from "@paulirish/trace_engine/analyze-trace.mjs";

const results = [];
for (const file of process.argv.slice(2)) {
  const { parsedTrace } = await analyzeEvents(JSON.parse(readFileSync(file, "utf8")).traceEvents);
  const { Flows, Renderer } = parsedTrace.data;
  const threads = [...Renderer.processes.values()].flatMap((owner) => [...owner.threads.values()]);
  results.push({
    flows: Flows.flows.map((flow) => flow.map(({ name }) => name)),
    threads: threads.map(({ name, entries, tree }) => ({
      name,
      slices: entries.length,
      nodes: entries.filter((entry) => Renderer.entryToNode.has(entry)).length,
      microseconds: [...(tree?.roots ?? [])].reduce((sum, { entry }) => sum + (entry.dur ?? 0), 0),
    })),
  });
}
console.log(JSON.stringify(results));
