// Answers /slow after three seconds and all else at once. /counts says what it has seen.
import { createServer } from "node:http";

let [connections, open, mostOpen] = [0, 0, 0];
const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  if (request.url === "/counts") return response.end(JSON.stringify({ connections, mostOpen }));
  mostOpen = Math.max(mostOpen, ++open);
  response.on("close", () => open--);
  if (request.url === "/slow") setTimeout(() => response.end("ok"), 3000);
  else response.end("ok");
});
server.on("connection", () => connections++);
server.listen({ host: "127.0.0.1", port: process.argv[2], backlog: 4096 }, () => console.log("ready"));
