;; The least that is a handler, for guests that no compiler would produce. A test fills in the core module.
(component
  (core module $guest
    (type $handle (func (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
    ;; FIELDS
    (export "memory" (memory $memory))
    (export "handle" (func $handle))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 4096))
  (core instance $guest (instantiate $guest))
  (type $job (record
    (field "uid" string) (field "job-class" string) (field "params" string)
    (field "attempt" u32) (field "max-attempts" u32)))
  (type $retry (record (field "message" string) (field "after-ms" (option u64))))
  (type $failure (variant (case "retry" $retry) (case "discard" string) (case "snooze" u64)))
  (func $handle (param "job" $job) (result (result (option string) (error $failure)))
    (canon lift (core func $guest "handle") (memory (core memory $guest "memory")) (realloc (core func $guest "realloc"))))
  (instance $run
    (export "job" (type $job)) (export "retry" (type $retry)) (export "failure" (type $failure))
    (export "handle" (func $handle)))
  (export "jobcell:job/run@0.1.0" (instance $run)))
