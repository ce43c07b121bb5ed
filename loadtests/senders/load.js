import { check } from "k6";
import execution from "k6/execution";
import http from "k6/http";

const url = __ENV.URL;
const requests = Number(__ENV.REQUESTS);
const json = __ENV.WORK === "json";
// One name, or k6 would keep a time series for each path.
const reading = { tags: { name: "read" } };
const creating = { tags: { name: "create" }, headers: { "Content-Type": "application/json" } };
const ok = { ok: (response) => response.status === 200 };
const okAndOpen = { okAndOpen: (response) => response.status === 200 && response.json("state") === "open" };

export const options = {
  vus: Number(__ENV.WORKERS),
  iterations: json ? requests / 2 : requests,
  discardResponseBodies: !json,
  thresholds: { checks: ["rate==1"], http_reqs: [`count==${requests}`] },
};

export default function () {
  const number = execution.scenario.iterationInTest;
  if (json) {
    const created = http.post(`${url}/tasks`, JSON.stringify({ title: `task ${number}` }), creating);
    check(created, ok);
    check(http.get(`${url}/tasks/${created.json("id")}`, reading), okAndOpen);
  } else {
    check(http.get(`${url}/tasks/${number}`, reading), ok);
  }
}
