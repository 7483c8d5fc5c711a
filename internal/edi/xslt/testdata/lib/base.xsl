<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:include href="names.xsl"/>
  <xsl:variable name="who" select="'base'"/>
  <xsl:template match="item" priority="9"><base id="{@id}" who="{$who}"/></xsl:template>
</xsl:stylesheet>
