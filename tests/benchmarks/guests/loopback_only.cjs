// What loopback_only.py does, for Node. An address such as 127.0.0.1 is never looked up.
require("node:dns").lookup = (host, ...rest) => rest.at(-1)(new Error(`the benchmark is offline, so ${host} is unknown`));
