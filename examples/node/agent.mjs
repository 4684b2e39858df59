// A support agent: the ticket on stdin, the answer on stdout.
import { appendFileSync } from "node:fs";
import { text } from "node:stream/consumers";

import { callTool, inSpan, runAgent } from "./playback.mjs";

const MODEL = "gpt-4o-mini";
const TOOLS = {
  classify_intent: {
    parameters: ["text"],
    run: ({ text }) => ({ intent: /charge|refund|invoice/i.test(text) ? "billing" : "technical" }),
  },
  route_to_queue: {
    parameters: ["queue", "priority"],
    run: ({ queue }) => {
      appendFileSync("tickets.log", `${queue}\n`);
      return `Ticket T-100 queued in ${queue}`;
    },
  },
};

const definitions = Object.entries(TOOLS).map(([name, { parameters }]) => {
  const properties = Object.fromEntries(parameters.map((parameter) => [parameter, { type: "string" }]));
  return { type: "function", function: { name, parameters: { type: "object", properties } } };
});

function chat(messages) {
  return inSpan("chat", { "gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL }, async (attributes) => {
    const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
      body: JSON.stringify({ model: MODEL, messages, tools: definitions }),
    });
    if (!response.ok) throw new Error(`the model answered HTTP ${response.status}`);
    const { model, usage, choices } = await response.json();
    attributes["gen_ai.response.model"] = model;
    attributes["gen_ai.usage.input_tokens"] = usage.prompt_tokens;
    attributes["gen_ai.usage.output_tokens"] = usage.completion_tokens;
    return choices[0].message;
  });
}

async function agent(ticket) {
  const messages = [
    { role: "system", content: "Classify the ticket, then route it." },
    { role: "user", content: ticket },
  ];
  for (let turn = 0; turn < 10; turn++) {
    const reply = await chat(messages);
    if (!reply.tool_calls) return reply.content;
    messages.push(reply);
    for (const { id, function: call } of reply.tool_calls) {
      const content = await callTool(call.name, JSON.parse(call.arguments), TOOLS[call.name]?.run).then(
        (result) => (typeof result === "string" ? result : JSON.stringify(result)),
        (error) => `Error: ${error.message}`,
      );
      messages.push({ role: "tool", tool_call_id: id, content });
    }
  }
  throw new Error("no answer after 10 model calls");
}

console.log(await runAgent((await text(process.stdin)).trim(), agent, Object.keys(TOOLS)));
