/** openapi-fetch's own two turn tuples into arrays, and the API has no field for them to hide. */

export * from "../node_modules/openapi-typescript-helpers/dist/index.mjs";
export type Readable<T> = T;
export type Writable<T> = T;
