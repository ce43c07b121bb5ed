// Answers each HTTP/2 request with what it received. Prints its port, and ends when stdin closes.
const fs = require("node:fs");
const http2 = require("node:http2");

function echo(request, response) {
  let body = "";
  request.on("data", (chunk) => (body += chunk));
  request.on("end", () => {
    const who = request.headers["x-who"] ?? "";
    const jar = (request.headers.cookie ?? "").replaceAll("=", " ").split("; ").sort();
    response.setHeader("set-cookie", [`who=${who}`, "seen=1"]);
    response.end(JSON.stringify({ method: request.method, who, jar, size: body.length }));
  });
}

const pem = process.argv[2] && fs.readFileSync(process.argv[2]);
const server = pem ? http2.createSecureServer({ key: pem, cert: pem, allowHTTP1: true }, echo) : http2.createServer(echo);
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
