package xslt

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/script"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

const (
	msxslSpace = "urn:schemas-microsoft-com:xslt"
	// assemblySpace starts the namespaces by which BizTalk's maps call .NET assemblies.
	assemblySpace = "http://schemas.microsoft.com/BizTalk/2003/ScriptNS"
)

// A scriptBlock is all the msxsl:script elements that implement one namespace.
type scriptBlock struct {
	space   string
	sources []script.Source
	program *script.Program
	// foreign is set if one of them is not C#.
	foreign bool
}

func (m *Map) scriptIndex(space string) int {
	return slices.IndexFunc(m.scripts, func(b *scriptBlock) bool { return b.space == space })
}

func (c *compiler) declareScript(e node) {
	space := e.Resolve(c.prefixIn(e, c.required(e, "implements-prefix")))
	if c.scriptIndex(space) < 0 {
		c.scripts = append(c.scripts, &scriptBlock{space: space})
	}
	block := c.scripts[c.scriptIndex(space)]
	language := optional(e, "language", "JScript")
	if !slices.Contains([]string{"c#", "cs", "csharp"}, strings.ToLower(language)) {
		c.fail(e, "%s holds %s code, and only C# is supported", e.Name().Qualified, language)
		block.foreign = true
		return
	}
	// msxsl:assembly and msxsl:using only make names known, and each name that is lacking is reported where it is used.
	source := script.Source{At: *c.pos(e)}
	for n := range e.Children() {
		if n.Kind() != xmltree.Text || isBlank(n.Value()) {
			continue
		}
		if source.Text == "" {
			source.At.Line = n.Line()
			source.Text = strings.TrimLeft(n.Value(), whitespace)
		} else {
			source.Text += n.Value()
		}
	}
	block.sources = append(block.sources, source)
}

func (c *compiler) compileScripts() {
	for _, block := range c.scripts {
		var problems []*fault.Error
		block.program, problems = script.Compile(block.sources)
		for _, p := range problems {
			c.problems = append(c.problems, p)
		}
	}
}

// extension compiles a call of a function that is no part of XSLT. After a
// problem it lets the expression go on, so that every such call is listed.
func (c *compiler) extension(e node, name *xmltree.Name, args []expr) expr {
	harmless := expr{eval: constant(textValue("")).eval}
	c.effects++
	i := c.scriptIndex(name.Space)
	switch {
	case i >= 0:
		f, err := c.scripts[i].program.Function(name.Local, len(args))
		if err == nil {
			return scriptCall(i, f, args)
		}
		if !c.scripts[i].foreign && !errors.Is(err, script.ErrUnread) {
			c.fail(e, "%s() cannot be called: %v", name.Qualified, err)
		}
	case isDatabaseFunctoid(name, len(args)):
		return c.databaseCall(e, name.Local, args)
	case strings.HasPrefix(name.Space, assemblySpace):
		c.fail(e, "%s() calls a .NET assembly, whose code is not in the map; put the method into msxsl:script, or write it in XPath", name.Qualified)
	default:
		c.fail(e, "the function %s() is not supported, and no msxsl:script implements its prefix", name.Qualified)
	}
	return harmless
}

// isExtension reports whether extension could compile a call of that name.
func (m *Map) isExtension(name *xmltree.Name) bool {
	i := m.scriptIndex(name.Space)
	if i >= 0 {
		return m.scripts[i].program.Defines(name.Local)
	}
	return isDatabaseFunctoid(name, databaseArguments[name.Local])
}

var scriptKinds = [...]kind{script.Any: anyKind, script.Text: text, script.Number: number, script.Boolean: boolean, script.Nothing: nodeSet}

func scriptCall(block int, fn *script.Function, args []expr) expr {
	return expr{kind: scriptKinds[fn.Result], eval: func(r *Runner, f focus) value {
		start := len(r.scriptArguments)
		for i := range args {
			v := r.toScript(args[i].eval(r, f), fn.Parameters[i])
			r.scriptArguments = append(r.scriptArguments, v)
		}
		result, err := r.machines[block].Call(fn, r.scriptArguments[start:])
		if err != nil {
			panic(failure{err})
		}
		r.scriptArguments = r.scriptArguments[:start]
		switch result.Kind() {
		case script.Text:
			return r.made(result.Text())
		case script.Number:
			return numberValue(result.Number())
		case script.Boolean:
			return boolValue(result.Bool())
		}
		return nodesValue(nil)
	}}
}

func (r *Runner) toScript(v value, wanted script.Kind) script.Value {
	to := scriptKinds[wanted]
	if to == anyKind {
		to = v.kind
	}
	switch to {
	case text:
		return script.TextValue(v.string())
	case number:
		return script.NumberValue(v.number())
	case boolean:
		return script.BoolValue(v.bool())
	}
	r.fail("a script cannot take nodes as an object; pass string() of them", "")
	return script.Value{}
}
