<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template name="code"><xsl:value-of select="document('../codes.xml')/*/code[@from = current()/@kind]"/></xsl:template>
</xsl:stylesheet>
