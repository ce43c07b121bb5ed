import { sleep } from "k6";
import http from "k6/http";

const racers = Number(__ENV.RACERS);

export const options = { vus: 1, iterations: Number(__ENV.BURSTS), batch: racers, batchPerHost: racers };

export default function () {
  http.batch(Array.from({ length: racers }, () => ["POST", `${__ENV.URL}/claim/${__ITER}`]));
  sleep(Number(__ENV.PAUSE));
}
