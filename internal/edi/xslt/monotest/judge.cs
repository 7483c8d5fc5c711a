// Applies maps with XslCompiledTransform, as BizTalk does.
//
// Each line of standard input is a map and an XML file, with a tab between
// them. Each result goes to standard output and ends in a zero byte. A map is
// compiled once, however many lines name it.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Text;
using System.Threading;
using System.Xml;
using System.Xml.XPath;
using System.Xml.Xsl;

class Utf8Writer : StringWriter {
  public override Encoding Encoding { get { return Encoding.UTF8; } }
}

static class Judge {
  static readonly Dictionary<string, XslCompiledTransform> maps = new Dictionary<string, XslCompiledTransform>();

  static XslCompiledTransform Compile(string file) {
    if (!maps.ContainsKey(file)) {
      var map = new XslCompiledTransform();
      map.Load(file, new XsltSettings(true, true), new XmlUrlResolver());
      maps[file] = map;
    }
    return maps[file];
  }

  static string Apply(XslCompiledTransform map, string file) {
    var result = new Utf8Writer();
    using (var writer = XmlWriter.Create(result, map.OutputSettings)) {
      map.Transform(new XPathDocument(file, XmlSpace.Preserve), null, writer, new XmlUrlResolver());
    }
    return result.ToString();
  }

  static void Main() {
    Thread.CurrentThread.CurrentCulture = CultureInfo.InvariantCulture;
    using (var output = new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false), 1 << 16)) {
      for (string line; (line = Console.ReadLine()) != null;) {
        var files = line.Split('\t');
        try {
          output.Write(Apply(Compile(files[0]), files[1]));
        } catch (Exception e) {
          output.Write("failed: " + e.Message);
        }
        output.Write('\0');
      }
    }
  }
}
