//! How bytes, and Rust's own values, pass to and from JavaScript.

use std::ops::Deref;

use rquickjs::class::{JsClass, OwnedBorrowMut, Trace, Tracer, Writable};
use rquickjs::{Class, Constructor, Ctx, FromJs, IntoJs, JsLifetime, Object, Result, TypedArray, Value};

/// A `Uint8Array` that is an argument. It is empty if its buffer has been detached.
///
/// Run no JavaScript while a slice of it is in use.
pub struct Bytes<'js>(TypedArray<'js, u8>);

impl<'js> FromJs<'js> for Bytes<'js> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        TypedArray::from_js(ctx, value).map(Self)
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: only JavaScript could change the buffer.
        unsafe { self.0.as_bytes() }.unwrap_or_default()
    }
}

impl AsMut<[u8]> for Bytes<'_> {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and no function that writes to an array takes a second one.
        self.0.as_raw().map(|mut bytes| unsafe { bytes.as_mut() }).unwrap_or_default()
    }
}

/// Becomes a `Uint8Array`. QuickJS gets a copy, since only memory of its own brings on a collection.
pub struct NewBytes(pub Vec<u8>);

impl<'js> IntoJs<'js> for NewBytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        TypedArray::new_copy(ctx.clone(), self.0).map(TypedArray::into_value)
    }
}

/// A value that JavaScript can only keep and hand back. It is dropped along with its object.
pub struct Held<T>(pub T);

pub type Handle<'js, T> = OwnedBorrowMut<'js, Held<T>>;

impl<'js, T: 'static> JsClass<'js> for Held<T> {
    const NAME: &'static str = "Handle";
    type Mutable = Writable;

    fn prototype(_: &Ctx<'js>) -> Result<Option<Object<'js>>> {
        Ok(None)
    }

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }
}

impl<'js, T> Trace<'js> for Held<T> {
    fn trace<'a>(&self, _: Tracer<'a, 'js>) {}
}

// SAFETY: a `'static` value has no lifetime to change.
unsafe impl<T: 'static> JsLifetime<'_> for Held<T> {
    type Changed<'to> = Self;
}

impl<'js, T: 'static> IntoJs<'js> for Held<T> {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        Class::instance(ctx.clone(), self).map(Class::into_value)
    }
}
