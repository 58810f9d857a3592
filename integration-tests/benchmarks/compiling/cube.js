// Times Cube's JavaScript planner. Reads {shape: [query, ...]} from stdin, and writes JSON to the
// file that its argument names.
const fs = require("node:fs");
const { compile, PostgresQuery } = require("@cubejs-backend/schema-compiler");

async function main() {
  const content = fs.readFileSync(`${__dirname}/cube.yaml`, "utf8");
  const files = {
    localPath: () => __dirname,
    dataSchemaFiles: async () => [{ fileName: "cube.yaml", content }],
  };
  // The model has no template, so a Jinja engine has nothing to do but hand it back.
  const jinja = { loadTemplate() {}, renderTemplate: async () => content };
  const nativeInstance = { newJinjaEngine: () => jinja };
  const compilers = await compile(files, { nativeInstance });

  const shapes = {};
  for (const [shape, queries] of Object.entries(JSON.parse(fs.readFileSync(0, "utf8")))) {
    const result = { seconds: [] };
    for (const query of queries) {
      const start = performance.now();
      const options = { ...query, timezone: "UTC", useNativeSqlPlanner: false };
      [result.sql, result.parameters] = new PostgresQuery(compilers, options).buildSqlAndParams();
      result.seconds.push((performance.now() - start) / 1000);
    }
    shapes[shape] = result;
  }
  fs.writeFileSync(process.argv[2], JSON.stringify(shapes));
  process.exit();
}

main();
