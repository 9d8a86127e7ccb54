"""The part of the SDK that runs only in the sandbox, where `wit_world` has the bindings."""
