// A mail server on a private loopback port. It prints its port, then each message, as lines of JSON.
import { text } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";

const refusals = { "busy@example.com": 450, "nobody@example.com": 550 };

const smtp = new SMTPServer({
  authOptional: true,
  disableReverseLookup: true,
  onRcptTo({ address }, _session, done) {
    const responseCode = refusals[address];
    done(responseCode && Object.assign(new Error("no mail for that address"), { responseCode }));
  },
  async onData(stream, { envelope }, done) {
    console.log(JSON.stringify({ to: envelope.rcptTo[0].address, data: await text(stream) }));
    done();
  },
});
smtp.listen(0, "127.0.0.1", () => console.log(JSON.stringify({ port: smtp.server.address().port })));
