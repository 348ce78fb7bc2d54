// @ts-check
// A durable set of numbers. PUT /7 adds one, as an empty file, and GET / lists them.
const fs = require("node:fs/promises");
const http = require("node:http");

/** @param {number} value @returns {Promise<string>} */
async function add(value) {
  await fs.writeFile(String(value), "");
  const folder = await fs.open(".");
  await folder.sync();
  await folder.close();
  return "ok";
}

/** @param {http.IncomingMessage} request @param {http.ServerResponse} response @returns {Promise<void>} */
async function handle(request, response) {
  const isAdd = request.method === "PUT";
  response.end(isAdd ? await add(Number(request.url?.slice(1))) : (await fs.readdir(".")).join(" "));
}

http.createServer(handle).listen(8000);
