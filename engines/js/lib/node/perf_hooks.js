import { Performance, performance } from "../web/performance.js";

export default { Performance, performance };
