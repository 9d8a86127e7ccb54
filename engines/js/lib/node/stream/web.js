import { streams } from "../../web/streams.js";
import * as transforms from "../../web/transforms.js";

export default { ...streams, ...transforms };
