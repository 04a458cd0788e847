// The MCP suite cannot send a key. This adds $KEY, passes all else on to $URL as it came, and prints its own port.
import { createServer, request } from "node:http";

const { hostname, port } = new URL(process.env.URL);
const relay = createServer((asked, answer) => {
  const headers = [...asked.rawHeaders, "Authorization", `Bearer ${process.env.KEY}`];
  const onward = request({ hostname, port, method: asked.method, path: asked.url, headers }, (got) => {
    answer.writeHead(got.statusCode, got.rawHeaders).flushHeaders();
    got.pipe(answer);
  });
  onward.on("error", () => answer.destroy());
  answer.on("close", () => onward.destroy());
  asked.pipe(onward);
});
relay.listen(0, "127.0.0.1", () => console.log(String(relay.address().port)));
