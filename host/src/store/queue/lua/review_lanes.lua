-- After a change of limits, makes a gate's lanes due, since their turns were set under the old ones.
--
-- gate, after, most  as `lanes.review` takes them, and returns what that does

write_even_if_full()
local after, left = lanes.review(request.gate, request.after, request.most)
commit()
return { after, left }
