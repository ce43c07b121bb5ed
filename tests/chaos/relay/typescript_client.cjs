// Lists a gateway's tools and makes one call with the TypeScript SDK: node typescript_client.cjs SERVER CALL
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main([server, call]) {
  const client = new Client({ name: "typescript", version: "1" });
  await client.connect(new StdioClientTransport(server));
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const messages = [];
  for await (const message of client.experimental.tasks.callToolStream(call)) {
    messages.push({ ...message, error: message.error?.message });
  }
  const tasks = client.getServerCapabilities().tasks && (await client.experimental.tasks.listTasks()).tasks;
  console.log(JSON.stringify({ tools, messages, tasks }));
  await client.close();
}

main(process.argv.slice(2).map((each) => JSON.parse(each)));
