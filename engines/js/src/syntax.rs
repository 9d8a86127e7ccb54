//! What needs a parser: turning TypeScript and JSX into JavaScript, and listing a module's imports.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::{Argument, Expression, Statement};
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::diagnostics::{OxcDiagnostic, Severity};
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::syntax::module_record::{ExportImportName, ImportImportName};
use oxc::transformer::{JsxRuntime, TransformOptions, Transformer};
use oxc_resolver::TsConfig;
use rquickjs::{Ctx, Exception, Object, Result, TypedArray};

use crate::resolver;

const LACKS_DECORATORS: &str = "the sandbox has only the decorators of `experimentalDecorators` in tsconfig.json";

crate::define! {
    "transpile" => transpile,
    "outline" => outline,
}

fn transpile<'js>(ctx: Ctx<'js>, path: String, source: String) -> Result<Object<'js>> {
    let check = |diagnostics: &[OxcDiagnostic]| match diagnostics.iter().find(|found| found.severity == Severity::Error)
    {
        Some(error) => {
            let offset = error.labels.first().map_or(0, |label| label.offset() as usize);
            let line = source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            Err(Exception::throw_syntax(&ctx, &format!("{} ({path}:{line})", error.message)))
        }
        None => Ok(()),
    };
    let (allocator, file) = (Allocator::default(), Path::new(&path));
    let mut parsed = Parser::new(&allocator, &source, SourceType::from_path(file).unwrap_or_default()).parse();
    check(&parsed.diagnostics)?;
    let semantic = SemanticBuilder::new().with_enum_eval(true).with_build_nodes(true).build(&parsed.program).semantic;
    let options = options(resolver::tsconfig_for(&ctx, file)?.as_deref());
    if let Some(decorator) = semantic.nodes().iter().find_map(|node| node.kind().as_decorator())
        && !options.decorator.legacy
    {
        check(&[OxcDiagnostic::error(LACKS_DECORATORS).with_label(decorator.span)])?;
    }
    let scoping = semantic.into_scoping();
    let transformed = Transformer::new(&allocator, file, &options).build_with_scoping(scoping, &mut parsed.program);
    check(&transformed.diagnostics)?;
    let options = CodegenOptions { source_map_path: Some(file.to_owned()), ..CodegenOptions::default() };
    let written = Codegen::new().with_options(options).build(&parsed.program);

    let (mut origins, mut last) = (Vec::new(), None);
    for token in written.map.iter().flat_map(|map| map.get_tokens()) {
        let lines = (token.get_dst_line() + 1, token.get_src_line() + 1);
        if last.replace(lines) != Some(lines) {
            origins.extend([lines.0, token.get_dst_col() + 1, lines.1]);
        }
    }
    let answer = Object::new(ctx.clone())?;
    answer.set("code", written.code)?;
    answer.set("origins", TypedArray::<u32>::new_copy(ctx.clone(), origins)?)?;
    Ok(answer)
}

fn options(tsconfig: Option<&TsConfig>) -> TransformOptions {
    let mut options = TransformOptions::default();
    let Some(tsconfig) = tsconfig else { return options };
    let given = &tsconfig.compiler_options;
    options.typescript.only_remove_type_imports = given.verbatim_module_syntax == Some(true);
    options.decorator.legacy = given.experimental_decorators == Some(true);
    options.decorator.emit_decorator_metadata = given.emit_decorator_metadata == Some(true);
    let year = given.target.as_ref().and_then(|target| target.get(2..)?.parse::<u32>().ok());
    if !given.use_define_for_class_fields.unwrap_or(year.is_none_or(|year| year >= 2022)) {
        options.assumptions.set_public_class_fields = true;
        options.typescript.remove_class_fields_without_initializer = true;
    }
    if given.jsx.as_deref() == Some("react") {
        options.jsx.runtime = JsxRuntime::Classic;
        (options.jsx.pragma, options.jsx.pragma_frag) = (given.jsx_factory.clone(), given.jsx_fragment_factory.clone());
    } else {
        options.jsx.import_source = given.jsx_import_source.clone();
    }
    options
}

fn outline<'js>(ctx: Ctx<'js>, source: String) -> Result<Object<'js>> {
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, &source, SourceType::unambiguous()).with_options(options).parse();
    let (record, body) = (&parsed.module_record, &parsed.program.body);

    let mut names = Vec::new();
    for entry in &record.import_entries {
        let name = match &entry.import_name {
            ImportImportName::Name(name) => name.name.as_str(),
            ImportImportName::NamespaceObject => "*",
            ImportImportName::Default(_) => "default",
        };
        names.push(vec![entry.module_request.name.as_str(), name]);
    }
    for entry in record.indirect_export_entries.iter().chain(&record.star_export_entries) {
        let name = if let ExportImportName::Name(name) = &entry.import_name { name.name.as_str() } else { "*" };
        names.extend(entry.module_request.as_ref().map(|request| vec![request.name.as_str(), name]));
    }
    let mut imports =
        Vec::from_iter(record.requested_modules.iter().map(|(name, uses)| (uses[0].span.start, name.as_str())));
    imports.sort_unstable();
    let declarations =
        body.iter().take_while(|statement| statement.is_declaration() || statement.is_module_declaration());

    let answer = Object::new(ctx)?;
    answer.set("names", names)?;
    answer.set("imports", Vec::from_iter(imports.into_iter().map(|(_, name)| name)))?;
    answer.set("requires", Vec::from_iter(declarations.clone().flat_map(required)))?;
    answer.set("onlyDeclares", declarations.count() == body.len())?;
    Ok(answer)
}

/// What a statement such as `const a = require("a")` asks for.
fn required<'a>(statement: &Statement<'a>) -> Vec<&'a str> {
    let Statement::VariableDeclaration(variables) = statement else { return Vec::new() };
    let specifier = |value: &Expression<'a>| match value {
        Expression::CallExpression(call) if call.is_require_call() => match call.arguments.first() {
            Some(Argument::StringLiteral(text)) => Some(text.value.as_str()),
            _ => None,
        },
        _ => None,
    };
    variables.declarations.iter().filter_map(|variable| specifier(variable.init.as_ref()?)).collect()
}
