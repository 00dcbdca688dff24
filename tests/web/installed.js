// The package as a user gets it: `make test-web` installs what `npm pack` made.
export * from "../../build/web/app/node_modules/twite/twite.js";
