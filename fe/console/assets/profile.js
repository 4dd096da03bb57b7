// Draws the answer of an EXPLAIN ANALYZE: a line for each operator, and a bar with a part for each backend.

import {count, html, size, sum, titled} from "./elements.js";

const OPERATOR = /^( +)((?:[A-Z]+(?= ) ?)+)(.*) \(~(\d+) rows\)$/s;
const MEASURE = /^ +\| (.+?(?: \((.*)\))?): (\d+) rows, ([\d.]+) ms, (\d+) KiB(?:, (\d+) KiB spilled)?$/;

// Gives headings and operators, in order.
function parse(plan) {
  const steps = [];
  for (const line of plan.trimEnd().split("\n")) {
    const measure = MEASURE.exec(line), operator = OPERATOR.exec(line);
    if (measure) {
      const [, backend, group, rows, millis, kib, spilled = 0] = measure;
      steps.at(-1).measures.push({backend, group, rows: +rows, millis: +millis, kib: +kib, spilled: +spilled});
    } else if (operator) {
      const [, indent, name, detail, estimate] = operator;
      steps.push({depth: indent.length / 2 - 1, name, detail: detail.replace(/^, /, ""), estimate, measures: []});
    } else {
      steps.push({heading: line, measures: []});
    }
  }
  return steps;
}

const total = (step, field) => sum(step.measures, measure => measure[field]);

function bar(step, longest, colourOf) {
  return html("div", "bar", step.measures.map(({backend, group, rows, millis}) => {
    const part = titled(html("i", colourOf(group)), `${backend}: ${millis} ms, ${rows} rows`);
    part.style.width = `${100 * millis / longest}%`;
    return part;
  }));
}

function operatorRow(step, longest, colourOf) {
  const name = titled(html("td", "operator", html("b", "", step.name), html("span", "quiet", step.detail)), step.detail);
  name.style.setProperty("--depth", step.depth);
  if (step.measures.length === 0) return html("tr", "", name);
  const spilled = total(step, "spilled");
  return html("tr", "", name,
    html("td", "number", count(total(step, "rows"))),
    html("td", "number quiet", count(step.estimate)),
    html("td", "number", size(1024 * total(step, "kib")), spilled > 0 && `, ${size(1024 * spilled)} spilled`),
    html("td", "number", `${total(step, "millis").toFixed(1)} ms`),
    html("td", "bars", bar(step, longest, colourOf)));
}

export function profileRows(plan, colourOf) {
  const steps = parse(plan), longest = Math.max(0.01, ...steps.map(step => total(step, "millis")));
  return steps.map(step => step.name
    ? operatorRow(step, longest, colourOf)
    : html("tr", "fragment", Object.assign(html("td", "quiet", step.heading), {colSpan: 6})));
}
