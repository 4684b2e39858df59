// Sends two spans through each official exporter. The second holds half an emoji.
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const [httpUrl, grpcUrl, name] = process.argv.slice(2);

async function send(exporter, url) {
  const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${exporter}`);
  const processor = new BatchSpanProcessor(new OTLPTraceExporter({ url, compression: "gzip" }));
  const provider = new BasicTracerProvider({ spanProcessors: [processor] });
  const tracer = provider.getTracer("test");
  const attributes = { exporter, count: 7, ratio: 0.5, words: ["a", "é"], password: "swordfish" };
  tracer.startSpan(name, { attributes }).end();
  tracer.startSpan("cut", { attributes: { text: "😀".slice(0, 1) } }).end();
  await provider.forceFlush();
  await provider.shutdown();
}

send("http", `${httpUrl}/v1/traces`);
send("proto", `${httpUrl}/v1/traces`);
send("grpc", grpcUrl);
