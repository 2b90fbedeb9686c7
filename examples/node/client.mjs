// Send vectors, print their labels, and give the truth afterwards.
// npm install && node client.mjs [INPUT_ENDPOINT OUTPUT_ENDPOINT]

import { decode, encode } from "@msgpack/msgpack";
import { Subscriber, XPublisher } from "zeromq";

const [input = "tcp://127.0.0.1:5555", output = "tcp://127.0.0.1:5556"] = process.argv.slice(2);
const source = "node";
const samples = [
  { id: "first", x: [0, 0], truth: "ant" },
  { id: "second", x: [10, 0], truth: "bee" },
  { id: "third", x: [500, -300], truth: false }, // false: of no known class
];

const results = new Subscriber({ receiveTimeout: 30_000 });
results.connect(output);
results.subscribe(`label/${source}/`, "heartbeat/");
await results.receive(); // a heartbeat: the subscriptions before it are in force

const vectors = new XPublisher({ receiveTimeout: 30_000, linger: 5_000 });
vectors.connect(input);
await vectors.receive(); // the daemon's subscription; a plain Publisher would lose the first vector

const send = (body) => vectors.send([source, encode(body)]);

async function nextResult() {
  for await (const [topic, body] of results) {
    if (topic.toString().startsWith("label/")) return decode(body);
  }
}

for (const { id, x } of samples) {
  await send({ id, x: new Float32Array(x) }); // packed as its bytes
  const result = await nextResult();
  console.log(result.id, result.label ?? "(unknown)");
}

for (const { id, truth } of samples) await send({ id, truth });

results.close();
vectors.close(); // linger lets the truths leave first
