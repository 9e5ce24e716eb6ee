// Prints the verdict of the module named on the command line for each call on standard input.
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const { verify } = await import(pathToFileURL(process.argv[2]));
const verdicts = (await json(process.stdin)).map(({ body, headers, given, secrets }) =>
  verify(Buffer.from(body), headers, ...given, ...secrets),
);
console.log(JSON.stringify(verdicts));
