"""The part of the SDK that runs only in a component, where `wit_world` has the bindings."""
